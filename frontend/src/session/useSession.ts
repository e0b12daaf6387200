import { queryOptions, useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import type { Role } from "../api/records";

const ROLES: readonly Role[] = ["viewer", "reviewer", "admin"];

export const sessionQuery = queryOptions({
  queryKey: ["session"],
  queryFn: () => answer(api.GET("/api/v1/session")),
  staleTime: 60_000,
});

export function useSession() {
  const { data } = useQuery(sessionQuery);
  const role = data?.role ?? null;
  const may = (least: Role) => role !== null && ROLES.indexOf(role) >= ROLES.indexOf(least);
  return {
    person: data?.person,
    role,
    signedIn: role !== null,
    may,
    /** Pasting and verdicts need no token on this machine. */
    mayJudge: role === null || may("reviewer"),
  };
}
