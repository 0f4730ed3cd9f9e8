// What the browser remembers. Keys hold the path, since a proxy may serve several projects.

function area(name) {
  const scoped = (key) => `bolster:${location.pathname}:${key}`;
  return {
    get(key) {
      try {
        return JSON.parse(window[name].getItem(scoped(key)));
      } catch {
        return null;
      }
    },
    set(key, value) {
      try {
        if (value === null) window[name].removeItem(scoped(key));
        else window[name].setItem(scoped(key), JSON.stringify(value));
      } catch {
        // Storage is blocked or full, and the console works without it.
      }
    },
  };
}

export const lasting = area("localStorage");
export const thisTab = area("sessionStorage");
