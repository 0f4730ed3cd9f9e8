// A classic script, so that the chosen theme applies before the first paint.
try {
  const theme = localStorage.getItem("bolster:theme");
  if (theme) document.documentElement.dataset.theme = theme;
} catch {
  // With storage blocked, the system's theme applies.
}
