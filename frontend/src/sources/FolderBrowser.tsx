import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { CornerLeftUp, Folder } from "lucide-react";
import { useEffect, useEffectEvent } from "react";
import { answer, api } from "../api/client";
import { Notice } from "../ui/Notice";
import type { Draft } from "./drafts";
import { useChoices } from "./useChoices";

interface Props {
  draft: Draft;
  onDraft: (change: Partial<Draft>) => void;
}

export function FolderBrowser({ draft: { kind, path }, onDraft }: Props) {
  const roots = useChoices()?.roots;
  const { data, error } = useQuery({
    queryKey: ["folders", path],
    queryFn: () =>
      answer(api.GET("/api/v1/folders", { params: { query: { path: path || undefined } } })),
    placeholderData: keepPreviousData,
  });
  const onlyRoot = roots?.length === 1 ? roots[0] : undefined;
  const startAt = useEffectEvent((root: string) => path || onDraft({ path: root }));
  useEffect(() => {
    if (onlyRoot) startAt(onlyRoot);
  }, [onlyRoot]);

  return (
    <div className="stack folder-browser">
      <p className="faint">
        {kind === "changes"
          ? "Only the uncommitted changes in this folder are reviewed, or all since the branch or commit that you name."
          : "Everything in this folder is reviewed, except what it ignores. Accepted fixes can be tested and applied to it."}
      </p>
      {error && <Notice tone="warn">{error.message}</Notice>}
      {kind === "changes" && data?.path && !data.git && (
        <Notice tone="warn">This folder is not in a git repository.</Notice>
      )}
      <ul aria-label="Folders">
        {path && path !== onlyRoot && (
          <li>
            <button
              className="button quiet"
              onClick={() => onDraft({ path: data?.parent ?? onlyRoot ?? "" })}
            >
              <CornerLeftUp /> Up
            </button>
          </li>
        )}
        {data?.folders.map((folder) => (
          <li key={folder.path}>
            <button className="button quiet" onClick={() => onDraft({ path: folder.path })}>
              <Folder /> <span className="clip">{folder.name}</span>
            </button>
          </li>
        ))}
      </ul>
    </div>
  );
}
