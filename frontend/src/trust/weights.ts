/** A weight as it is written everywhere. */
export const written = (weight: number) => weight.toFixed(2);

export const toneOf = (weight: number) =>
  written(weight) === written(1) ? "plain" : weight > 1 ? "good" : "bad";
