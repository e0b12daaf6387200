import { MutationCache, QueryCache, QueryClient } from "@tanstack/react-query";
import createClient from "openapi-fetch";
import type { components, paths } from "./schema";

export const api = createClient<paths>();

export class ApiError extends Error {
  /** `status` is 0 when the server gave no answer. */
  constructor(
    message: string,
    readonly status: number,
    readonly field?: string | null,
  ) {
    super(message);
  }
}

/** The body of a successful answer. Anything else is thrown as a sentence that can be shown. */
export async function answer<Body>(
  call: Promise<{ data?: Body; error?: unknown; response: Response }>,
): Promise<Body> {
  const { data, error, response } = await call.catch(() => {
    throw new ApiError("The server cannot be reached.", 0);
  });
  if (response.ok) return data as Body;
  const { detail, field } = (error ?? {}) as Partial<components["schemas"]["Refusal"]>;
  throw new ApiError(
    typeof detail === "string" ? detail : `The server answered ${response.status}.`,
    response.status,
    field,
  );
}

function noticeSignOut(error: Error) {
  if (error instanceof ApiError && error.status === 401)
    void cache.invalidateQueries({ queryKey: ["session"] });
}

// The browser's idea of being offline says nothing about a server on this machine.
const networkMode = "always";

export const cache: QueryClient = new QueryClient({
  queryCache: new QueryCache({ onError: noticeSignOut }),
  mutationCache: new MutationCache({ onError: noticeSignOut }),
  defaultOptions: {
    queries: {
      networkMode,
      staleTime: 2_000,
      retry: (failures, error) => failures < 2 && error instanceof ApiError && error.status === 0,
    },
    mutations: { networkMode },
  },
});
