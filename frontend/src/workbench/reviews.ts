import { queryOptions, skipToken, useQuery } from "@tanstack/react-query";
import { answer, api, cache } from "../api/client";
import type { Review, Source } from "../api/records";
import { tabMemory } from "../app/tabMemory";
import { useSession } from "../session/useSession";

// With no token the server gives nothing back later, so the tab keeps what it sent and was told.
const answered = tabMemory<Review>("review");
const sent = tabMemory<Source>("source");

const reviewKey = (id: string) => ["review", id];

export function useReview(id: string) {
  const { signedIn } = useSession();
  return useQuery({
    queryKey: reviewKey(id),
    queryFn: () =>
      answer(api.GET("/api/v1/reviews/{review_id}", { params: { path: { review_id: id } } })),
    initialData: () => answered.get(id),
    initialDataUpdatedAt: 0,
    enabled: signedIn,
  });
}

export function rememberReview(review: Review, source: Source, signedIn: boolean) {
  sent.set(review.id, source);
  if (!signedIn) answered.set(review.id, review);
  cache.setQueryData(reviewKey(review.id), review);
}

export async function updateReview(id: string, change: (review: Review) => Review) {
  // A fetch that began before the change would bring the old review back.
  const queryKey = reviewKey(id);
  const fetching = cache.isFetching({ queryKey }) > 0;
  if (fetching) await cache.cancelQueries({ queryKey });
  const changed = cache.setQueryData<Review>(queryKey, (review) => review && change(review));
  if (changed && answered.get(id)) answered.set(id, changed);
  if (fetching) void cache.invalidateQueries({ queryKey });
}

export async function deleteReview(id: string) {
  await answer(api.DELETE("/api/v1/reviews/{review_id}", { params: { path: { review_id: id } } }));
  sent.set(id, null);
  answered.set(id, null);
  cache.removeQueries({ queryKey: reviewKey(id) });
  await cache.invalidateQueries({ queryKey: ["history"] });
}

interface SourceText {
  text: string;
  language?: string | null;
}

function sentText(id: string, path: string | undefined): SourceText | undefined {
  const source = sent.get(id);
  if (source?.kind === "paste") return { text: source.code, language: source.language };
  const file =
    source?.kind === "files" ? source.files.find((each) => each.path === path) : undefined;
  return file && { text: file.content };
}

export const sourceQuery = (id: string, path: string) =>
  queryOptions({
    queryKey: ["source", id, path],
    queryFn: (): Promise<SourceText> =>
      answer(
        api.GET("/api/v1/reviews/{review_id}/source", {
          params: { path: { review_id: id }, query: { path } },
        }),
      ),
    initialData: () => sentText(id, path),
    staleTime: Infinity,
  });

/** A file as it was when it was reviewed. */
export function useSource(id: string, path: string | undefined) {
  return useQuery<SourceText, Error, SourceText, string[]>(
    path === undefined ? { queryKey: ["source"], queryFn: skipToken } : sourceQuery(id, path),
  );
}
