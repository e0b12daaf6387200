import { Check, Circle, Minus, X } from "lucide-react";
import type { FixProgress, FixRun } from "../api/records";
import { Prose } from "../ui/Prose";
import { Spinner } from "../ui/Spinner";
import { isUnderWay } from "./useFixRun";

const STAGES = { trust: "Trust", coder: "Coder", tests: "Tests", judge: "Judge" };
type Stage = keyof typeof STAGES;

const STATES = {
  waiting: { Icon: Circle, tone: "plain" },
  running: { Icon: Spinner, tone: "accent" },
  done: { Icon: Check, tone: "good" },
  skipped: { Icon: Minus, tone: "plain" },
  failed: { Icon: X, tone: "bad" },
};

interface Props {
  run: FixRun;
  progress: readonly FixProgress[];
}

function stateOf(stage: Stage, { run, progress }: Props): keyof typeof STATES {
  const reached = progress.some((event) => event.stage === stage);
  const current = progress.at(-1)?.stage === stage;
  if (isUnderWay(run)) return current ? "running" : reached ? "done" : "waiting";
  if (stage === "tests" && run.tests.status === "failed") return "failed";
  if (stage === "tests" && run.tests.status === "not_tested") return "skipped";
  if (current && run.status !== "complete") return "failed";
  return reached ? "done" : "skipped";
}

export function Stages(props: Props) {
  const { run, progress } = props;
  return (
    <ol className="stages" aria-label="Stages" aria-live="polite">
      {(Object.keys(STAGES) as Stage[]).map((stage) => {
        const state = stateOf(stage, props);
        const { Icon, tone } = STATES[state];
        // What a stage says while it works, such as "Making the fixes", is untrue once it is done.
        const said = state !== "done" && progress.findLast((event) => event.stage === stage)?.text;
        const text = (stage === "tests" && !isUnderWay(run) && run.tests.detail) || said;
        return (
          <li key={stage} className="panel" data-tone={tone}>
            <h2 className="row">
              <Icon /> {STAGES[stage]} <span className="faint small push">{state}</span>
            </h2>
            <p className="faint small">{text && <Prose text={text} />}</p>
          </li>
        );
      })}
    </ol>
  );
}
