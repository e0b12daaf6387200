import { LoaderCircle } from "lucide-react";

export function Spinner() {
  return <LoaderCircle className="spin" />;
}

export function Loading({ children = "Loading…" }: { children?: string }) {
  return (
    <output className="empty faint">
      <Spinner />
      {children}
    </output>
  );
}
