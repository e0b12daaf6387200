import { Prose } from "./Prose";

export function Sentences({ lines }: { lines: readonly string[] }) {
  return (
    <ul className="sentences">
      {lines.map((line, index) => (
        <li key={index}>
          <Prose text={line} />
        </li>
      ))}
    </ul>
  );
}
