import { Check, Monitor, Moon, Sun } from "lucide-react";
import { useLayoutEffect, useState } from "react";
import { capitalised } from "../ui/format";
import { Menu } from "../ui/Menu";

const THEMES = { system: Monitor, light: Sun, dark: Moon };
type Theme = keyof typeof THEMES;
const NAMES = Object.keys(THEMES) as Theme[];

export function ThemeMenu() {
  const [theme, setTheme] = useState<Theme>(
    () => NAMES.find((name) => name === localStorage.getItem("theme")) ?? "system",
  );
  useLayoutEffect(() => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem("theme", theme);
  }, [theme]);
  return (
    <Menu label="Theme" icon={THEMES[theme]}>
      {NAMES.map((name) => {
        const Icon = THEMES[name];
        return (
          <button
            key={name}
            className="button quiet"
            aria-pressed={name === theme}
            onClick={() => setTheme(name)}
          >
            <Icon /> {capitalised(name)} {name === theme && <Check className="push" />}
          </button>
        );
      })}
    </Menu>
  );
}
