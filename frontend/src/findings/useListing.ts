import { useMemo, useState } from "react";
import type { Finding } from "../api/records";
import { arrange, type Filters, isShown, UNFILTERED } from "./arrange";
import { linkedFinding } from "./useSelection";

/**
 * The rows of the list, which never move under the pointer. They are arranged from a copy of the
 * findings that is taken when the filters change or findings arrive, and never for a verdict.
 * While `held`, arrivals wait and are counted.
 */
export function useListing(findings: readonly Finding[], running: boolean, held: boolean) {
  const [filters, setFilters] = useState(() => ({
    ...UNFILTERED,
    folded: findings.some((finding) => finding.id === linkedFinding() && !isShown(finding)),
  }));
  const [copy, setCopy] = useState({ findings, running });
  const takeCopy = () => setCopy({ findings, running });

  const listed = useMemo(() => new Set(copy.findings.map(({ id }) => id)), [copy]);
  const waiting = useMemo(
    () => findings.filter(({ id }) => !listed.has(id)).length,
    [findings, listed],
  );
  const stale = waiting > 0 || findings.length !== copy.findings.length || running !== copy.running;
  if (stale && !(held && listed.size > 0)) takeCopy();

  return {
    rows: useMemo(() => arrange(copy.findings, filters), [copy, filters]),
    filters,
    waiting,
    showWaiting: takeCopy,
    filter(change: Partial<Filters>) {
      setFilters({ ...filters, ...change });
      // Unfolding only adds rows below, so those above stay as they are.
      if (Object.keys(change).some((name) => name !== "folded")) takeCopy();
    },
  };
}

export type Listing = ReturnType<typeof useListing>;
