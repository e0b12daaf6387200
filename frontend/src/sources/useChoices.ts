import { useQuery } from "@tanstack/react-query";
import { answer, api } from "../api/client";
import { useSession } from "../session/useSession";

/** The presets, models, languages and roots that the server offers. It tells only those with a token. */
export function useChoices() {
  const { signedIn } = useSession();
  return useQuery({
    queryKey: ["choices"],
    queryFn: () => answer(api.GET("/api/v1/choices")),
    enabled: signedIn,
    staleTime: 60_000,
  }).data;
}
