/** Strokes on a grid of 16 by 16. */
const PATHS = {
  flow: "M1.5 8h13M4 8c4 0 3-5 7-5h3.5M4 8c4 0 3 5 7 5h3.5",
  rule: "M2 3h12L9.5 8.5V13l-3-1.5v-3z",
  letter: "M2 3.5h12v9H2zM2 4l6 5 6-5",
  plugin: "M5.5 1.5v3m5-3v3M3.5 4.5h9v3a4.5 4 0 0 1-9 0zM8 11.5v3",
  value: "M6 2.5c-3.5 0-.5 5.5-4 5.5 3.5 0 .5 5.5 4 5.5m4-11c3.5 0 .5 5.5 4 5.5-3.5 0-.5 5.5-4 5.5",
  source: "M6 2.5H2.5v11H6M6 8h8m-3-3 3 3-3 3",
  destination: "M10 2.5h3.5v11H10M2 8h8M7 5l3 3-3 3",
  team: "M8 7.5a2.5 2.5 0 1 0 0-5 2.5 2.5 0 0 0 0 5M3 14c0-5.5 10-5.5 10 0",
  token: "M5 14a3 3 0 1 0 0-6 3 3 0 0 0 0 6M7.2 8.8 13.5 2.5M11.5 4.5l2 2",
  router: "M2 2.5h12v4.5H2zM2 9h12v4.5H2zM4.5 4.75h.5M4.5 11.25h.5",
  audit: "M8 14A6 6 0 1 0 8 2a6 6 0 0 0 0 12M8 5v3l2 1.5",
  theme: "M13.5 9.5a5.8 5.8 0 1 1-7-7 5 5 0 0 0 7 7",
  leave: "M8 2v6M4.5 4a5.5 5.5 0 1 0 7 0",
  close: "M4 4l8 8m0-8-8 8",
  check: "M3 8.5 6.5 12 13 4.5",
  up: "M8 13V3M4 7l4-4 4 4",
  down: "M8 3v10M4 9l4 4 4-4",
  plus: "M8 3v10M3 8h10",
  reload: "M13.5 8a5.5 5.5 0 1 1-2-4.2M12 1.5v3H9",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}

interface Props {
  icon: IconName;
  label: string;
  disabled?: boolean;
  onClick(): void;
}

export function IconButton({ icon, label, ...rest }: Props) {
  return (
    <button type="button" class="button quiet square" aria-label={label} title={label} {...rest}>
      <Icon name={icon} />
    </button>
  );
}
