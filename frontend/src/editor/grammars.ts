import { LanguageDescription } from "@codemirror/language";
import type { Extension } from "@codemirror/state";
import { fileName } from "../ui/format";

/** Fetches the highlighting for a file, chosen by its language's name or else by its own. */
export async function loadGrammar(path: string, language?: string | null): Promise<Extension> {
  if (!path && !language) return [];
  const { languages } = await import("@codemirror/language-data");
  const description =
    (language && LanguageDescription.matchLanguageName(languages, language, false)) ||
    LanguageDescription.matchFilename(languages, fileName(path));
  return description ? (await description.load()).language : [];
}
