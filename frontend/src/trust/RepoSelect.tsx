import { useQuery } from "@tanstack/react-query";
import { useSearchParams } from "wouter";
import { answer, api } from "../api/client";

/** The repository named in the address, or null for all of them. */
export const useRepo = () => useSearchParams()[0].get("repo");

export function RepoSelect() {
  const repo = useRepo();
  const [, setParams] = useSearchParams();
  const { data: known = [] } = useQuery({
    queryKey: ["trust", "repos"],
    queryFn: () => answer(api.GET("/api/v1/repos")),
  });
  return (
    <select
      className="field push"
      aria-label="Repository"
      value={repo ?? ""}
      onChange={({ target }) => setParams(target.value ? { repo: target.value } : {})}
    >
      <option value="">All repositories</option>
      {[...new Set(repo ? [...known, repo] : known)].map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
}
