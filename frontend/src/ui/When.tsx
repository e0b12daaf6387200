import { ago } from "./format";

export function When({ time }: { time: string }) {
  return (
    <time className="faint number" dateTime={time} title={new Date(time).toLocaleString()}>
      {ago(time)}
    </time>
  );
}
