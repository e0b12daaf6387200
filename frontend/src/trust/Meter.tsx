export const LIGHTEST = 0.1;
export const HEAVIEST = 2;

const along = (weight: number) => ((weight - LIGHTEST) / (HEAVIEST - LIGHTEST)) * 100;

/** A weight on its beam. The bar runs from 1.0, where every reviewer starts. */
export function Meter({ reviewer, weight }: { reviewer: string; weight: number }) {
  const shown = weight.toFixed(2);
  const tone = shown === "1.00" ? "plain" : weight > 1 ? "good" : "bad";
  return (
    <div
      className="meter"
      role="meter"
      aria-label={reviewer}
      aria-valuemin={LIGHTEST}
      aria-valuemax={HEAVIEST}
      aria-valuenow={weight}
      aria-valuetext={shown}
      data-tone={tone}
    >
      <span className="clip">{reviewer}</span>
      <span className="number toned">{shown}</span>
      <span className="beam">
        <span
          className="beam-travel"
          style={{
            left: `${along(Math.min(weight, 1))}%`,
            right: `${100 - along(Math.max(weight, 1))}%`,
          }}
        />
        <span className="beam-poise" style={{ left: `${along(weight)}%` }} />
      </span>
    </div>
  );
}
