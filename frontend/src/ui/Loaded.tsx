import type { UseQueryResult } from "@tanstack/react-query";
import { TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { Empty } from "./Empty";
import { Loading } from "./Spinner";

interface Props<Data> {
  query: UseQueryResult<Data>;
  children: (data: Data) => ReactNode;
}

/** Shows a query's data once there is some, and until then its progress or its failure. */
export function Loaded<Data>({ query, children }: Props<Data>) {
  if (query.data !== undefined) return children(query.data);
  if (!query.error) return <Loading />;
  const retry = (
    <button className="button" onClick={() => void query.refetch()}>
      Try again
    </button>
  );
  return (
    <Empty icon={TriangleAlert} title="This could not be loaded" action={retry}>
      {query.error.message}
    </Empty>
  );
}
