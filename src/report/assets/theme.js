// The page follows the system's theme until the button overrides it.

document.getElementById("theme")?.addEventListener("click", () => {
  const chosen = document.documentElement.dataset;
  const isDark = chosen.theme ? chosen.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  chosen.theme = isDark ? "light" : "dark";
});

export {};
