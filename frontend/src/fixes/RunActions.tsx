import { useMutation } from "@tanstack/react-query";
import { Check, Download, Ellipsis, Undo2 } from "lucide-react";
import { answer, api, cache } from "../api/client";
import type { FixRun } from "../api/records";
import { useSession } from "../session/useSession";
import { Menu } from "../ui/Menu";
import { isUnderWay, runPath } from "./useFixRun";

export function useRunAction(id: string) {
  return useMutation({
    mutationFn: (action: "cancel" | "apply" | "revert") =>
      answer(api.POST(`/api/v1/fixes/{run_id}/${action}`, runPath(id))),
    onSuccess: () => cache.invalidateQueries({ queryKey: ["fix", id] }),
  });
}

export function RunActions({
  run,
  action: { mutate, isPending },
}: {
  run: FixRun;
  action: ReturnType<typeof useRunAction>;
}) {
  const { may } = useSession();
  const address = `/api/v1/fixes/${run.id}`;
  if (isUnderWay(run))
    return (
      <button
        className="button"
        disabled={isPending || !may("reviewer")}
        onClick={() => mutate("cancel")}
      >
        Cancel
      </button>
    );
  const changesFiles = {
    disabled: isPending || !may("admin"),
    title: may("admin") ? undefined : "Changing files needs an admin's token",
  };
  return (
    <>
      <Menu label="Reports" icon={Ellipsis}>
        <a className="button quiet" href={`${address}/report?format=markdown`} download>
          <Download /> Markdown
        </a>
        <a className="button quiet" href={`${address}/report?format=json`} download>
          <Download /> JSON
        </a>
      </Menu>
      {run.files.length > 0 && (
        <a className="button" href={`${address}/patch`} download>
          <Download /> Download patch
        </a>
      )}
      {run.files.length > 0 &&
        run.root &&
        (run.applied === "applied" ? (
          <button className="button" onClick={() => mutate("revert")} {...changesFiles}>
            <Undo2 /> Revert
          </button>
        ) : (
          <button className="button primary" onClick={() => mutate("apply")} {...changesFiles}>
            <Check /> Apply
          </button>
        ))}
    </>
  );
}
