import { createContext, type ReactNode, use, useMemo, useState } from "react";
import type { Activity, TrustEvent } from "../api/records";
import { refresh } from "../api/refresh";
import { useEvents } from "../api/useEvents";
import { latest } from "./feed";

interface Pulse {
  broken: boolean;
  storeDown: boolean;
  noWorker: boolean;
  pending: number;
}

const UNKNOWN = { storeDown: false, noWorker: false, pending: 0 };
const PulseContext = createContext<Pulse>({ broken: false, ...UNKNOWN });
const HeardContext = createContext<Activity[]>([]);

export const usePulse = () => use(PulseContext);

/** The activity that has arrived since the page was opened, newest first. */
export const useHeard = () => use(HeardContext);

const refreshTrust = () => void refresh(["trust"]);

/** Holds the tab's one stream of trust events, and keeps every query under "trust" current. */
export function LiveTrust({ children }: { children: ReactNode }) {
  const [health, setHealth] = useState(UNKNOWN);
  const [heard, setHeard] = useState<Activity[]>([]);

  function onEvent(event: TrustEvent) {
    if (event.kind === "health") {
      setHealth({
        storeDown: event.status === "down",
        noWorker: event.workers === 0,
        pending: event.pending_verdicts,
      });
      return;
    }
    setHeard((earlier) => (event.kind === "activity" ? latest([event], earlier) : []));
    refreshTrust();
  }

  const broken = useEvents("/events", onEvent, refreshTrust);
  const pulse = useMemo(() => ({ broken, ...health }), [broken, health]);
  return (
    <PulseContext value={pulse}>
      <HeardContext value={heard}>{children}</HeardContext>
    </PulseContext>
  );
}
