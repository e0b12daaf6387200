import { useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import type { FixRun } from "../api/records";
import { Loaded } from "../ui/Loaded";
import { SideBySide } from "./SideBySide";
import { runPath } from "./useFixRun";

export function ChangedFiles({ run }: { run: FixRun }) {
  const query = useQuery({
    queryKey: ["fixed-files", run.id],
    queryFn: () => answer(api.GET("/api/v1/fixes/{run_id}/files", runPath(run.id))),
    staleTime: Infinity,
  });
  return (
    <Loaded query={query}>
      {(files) =>
        files.map((file) => {
          const { added, removed } = run.files.find(({ path }) => path === file.path) ?? {};
          return (
            <section key={file.path} className="panel changed-file" aria-label={file.path}>
              <div className="bar">
                <h2 className="mono clip">{file.path}</h2>
                <span className="mono toned push" data-tone="good">
                  +{added}
                </span>
                <span className="mono toned" data-tone="bad">
                  −{removed}
                </span>
              </div>
              <SideBySide file={file} />
            </section>
          );
        })
      }
    </Loaded>
  );
}
