import { useState } from "preact/hooks";
import { clock } from "../text/format";
import type { Tone } from "./Badge";

export interface Series<Point> {
  label: string;
  tone: Tone;
  /** Where it is unknown, the line breaks. */
  value(point: Point): number | null | undefined;
}

interface Props<Point> {
  label: string;
  /** Oldest first. `time` is in milliseconds. */
  points: Point[];
  series: Series<Point>[];
  format(value: number): string;
}

const SHORTEST_SPAN = 30_000;

/** Lines over time, drawn on a grid of 100 by 100 that is stretched to fit. */
export function Chart<Point extends { time: number }>({
  label,
  points,
  series,
  format,
}: Props<Point>) {
  const [pointed, setPointed] = useState<Point>();
  const end = points.at(-1)?.time ?? Date.now();
  const span = Math.max(SHORTEST_SPAN, end - (points[0]?.time ?? end));
  const top = roundedUp(
    Math.max(...series.flatMap(({ value }) => points.map((point) => value(point) ?? 0))),
  );
  const x = (point: Point) => 100 - ((end - point.time) / span) * 100;
  const shown = pointed ?? points.at(-1);
  const cursor = pointed ? `M${x(pointed)} 0V100` : "";

  function line({ value }: Series<Point>): string {
    const heights = points.map(value);
    const strokes = points.map((point, place) => {
      const height = heights[place];
      if (height == null) return "";
      // The stroke of no length makes a lone point visible.
      return `${heights[place - 1] == null ? "M" : "L"}${x(point)} ${100 - (height / top) * 100}h0`;
    });
    return strokes.join("");
  }

  function reading({ value }: Series<Point>): string {
    const height = shown && value(shown);
    return height == null ? "unknown" : format(height);
  }

  function pointAt(event: PointerEvent) {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    setPointed(points.find((point) => x(point) >= ((event.clientX - left) / width) * 100));
  }

  return (
    <div class="chart">
      <div class="chart-scale" aria-hidden="true">
        <span>{format(top)}</span>
        <span>{format(top / 2)}</span>
        <span>0</span>
      </div>
      <svg
        viewBox="0 0 100 100"
        preserveAspectRatio="none"
        role="img"
        aria-label={label}
        onPointerMove={pointAt}
        onPointerLeave={() => setPointed(undefined)}
      >
        <path class="chart-grid" d={`M0 0H100M0 50H100M0 100H100${cursor}`} />
        {series.toReversed().map((each) => (
          <path key={each.label} class={`chart-line ${each.tone}`} d={line(each)} />
        ))}
      </svg>
      <div class="chart-times row spread" aria-hidden="true">
        <span>{clock(end - span)}</span>
        <span>{clock(shown?.time ?? end)}</span>
      </div>
      <ul class="chart-legend row wrap">
        {series.map((each) => (
          <li key={each.label} class={each.tone}>
            {each.label} <b>{reading(each)}</b>
          </li>
        ))}
      </ul>
    </div>
  );
}

/** The next round figure whose half is round too. */
function roundedUp(value: number): number {
  if (!(value > 2)) return 2;
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([2, 4, 6].find((factor) => factor * unit >= value) ?? 10);
}
