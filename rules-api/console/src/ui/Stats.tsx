import type { Tone } from "./Badge";

export interface Stat {
  label: string;
  value: string;
  tone?: Tone;
}

export function Stats({ stats }: { stats: Stat[] }) {
  return (
    <dl class="stats">
      {stats.map(({ label, value, tone }) => (
        <div key={label} class={tone}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  );
}
