import { hashKey, type QueryKey } from "@tanstack/react-query";
import { cache } from "./client";

// By key, for each fetch under way: whether it was asked for again meanwhile.
const again = new Map<string, boolean>();

/** Fetches again what events have made stale. A burst of events costs two fetches, not one each. */
export async function refresh(queryKey: QueryKey) {
  const key = hashKey(queryKey);
  const underWay = again.has(key);
  again.set(key, true);
  if (underWay) return;
  while (again.get(key)) {
    again.set(key, false);
    await cache.invalidateQueries({ queryKey });
  }
  again.delete(key);
}
