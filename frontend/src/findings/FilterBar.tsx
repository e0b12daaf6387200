import { useRef } from "react";
import { useKeys } from "../ui/useKeys";
import type { Filters } from "./arrange";

interface Props {
  filters: Filters;
  reviewers: readonly string[];
  onChange: (change: Partial<Filters>) => void;
}

export function FilterBar({ filters, reviewers, onChange }: Props) {
  const search = useRef<HTMLInputElement>(null);
  useKeys({ "/": () => search.current?.focus() });
  return (
    <div className="bar filters">
      <input
        ref={search}
        className="field"
        type="search"
        aria-label="Search findings"
        placeholder="Search"
        value={filters.search}
        onChange={({ target }) => onChange({ search: target.value })}
        onKeyDown={({ key, currentTarget }) =>
          ["Enter", "Escape"].includes(key) && currentTarget.blur()
        }
      />
      <select
        className="field"
        aria-label="Raised by"
        value={filters.reviewer}
        onChange={({ target }) => onChange({ reviewer: target.value })}
      >
        <option value="">Anyone</option>
        {reviewers.map((name) => (
          <option key={name}>{name}</option>
        ))}
      </select>
      <select
        className="field"
        aria-label="Verdict"
        value={filters.verdict}
        onChange={({ target }) => onChange({ verdict: target.value as Filters["verdict"] })}
      >
        <option value="">All</option>
        <option value="open">Open</option>
        <option value="accepted">Accepted</option>
        <option value="rejected">Rejected</option>
      </select>
      <select
        className="field"
        aria-label="Group by"
        value={filters.grouping}
        onChange={({ target }) => onChange({ grouping: target.value as Filters["grouping"] })}
      >
        <option value="severity">By severity</option>
        <option value="file">By file</option>
        <option value="rank">Best first</option>
      </select>
    </div>
  );
}
