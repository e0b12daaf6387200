/** Text from a rule, a model or a person. Backticks mark code; nothing else has any meaning. */
export function Prose({ text }: { text: string }) {
  return text
    .split(/`([^`\n]+)`/)
    .map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part));
}
