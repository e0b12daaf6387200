import { MergeView } from "@codemirror/merge";
import { EditorState, StateEffect } from "@codemirror/state";
import { EditorView } from "@codemirror/view";
import { useEffect, useRef } from "react";
import type { FileComparison } from "../api/records";
import { appearance } from "../editor/appearance";
import { loadGrammar } from "../editor/grammars";

const side = (doc: string, label: string) => ({
  doc,
  extensions: [
    appearance,
    EditorView.lineWrapping,
    EditorState.readOnly.of(true),
    EditorView.contentAttributes.of({ "aria-label": label }),
  ],
});

export function SideBySide({ file: { path, language, before, after } }: { file: FileComparison }) {
  const host = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const view = new MergeView({
      a: side(before, `${path} before`),
      b: side(after, `${path} after`),
      parent: host.current ?? undefined,
      collapseUnchanged: { margin: 3, minSize: 4 },
      diffConfig: { timeout: 500 },
    });
    void loadGrammar(path, language).then((grammar) => {
      for (const editor of [view.a, view.b])
        editor.dispatch({ effects: StateEffect.appendConfig.of(grammar) });
    });
    return () => view.destroy();
  }, [path, language, before, after]);
  return <div ref={host} className="side-by-side" />;
}
