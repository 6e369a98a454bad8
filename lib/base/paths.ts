// POSIX path helpers. Importing node:path would add half again to the time of a refused call.

export function home(): string {
  return Deno.env.get("HOME") || "/";
}

/** An absolute path with no `.`, `..` or trailing slash. Links are not followed. */
export function absolute(path: string): string {
  const parts: string[] = [];
  for (const part of (path.startsWith("/") ? path : `${Deno.cwd()}/${path}`).split("/")) {
    if (part === "..") parts.pop();
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return `/${parts.join("/")}`;
}

/** A path as a person wrote it, made absolute. launchd expands neither `~` nor `$HOME`. */
export function userPath(path: string): string {
  const [first] = path.split("/", 1);
  return absolute(
    ["~", "$HOME", "${HOME}"].includes(first) ? home() + path.slice(first.length) : path,
  );
}

/** A path for people to read, with the home folder as `~`. */
export function shortPath(path: string): string {
  return path.startsWith(`${home()}/`) ? `~${path.slice(home().length)}` : path;
}

export function dirname(path: string): string {
  return path.slice(0, path.lastIndexOf("/")) || "/";
}

export function basename(path: string): string {
  return path.slice(path.lastIndexOf("/") + 1);
}

/** Where `install` puts the executable. */
export function installedExecutable(): string {
  return userPath("~/.local/bin/claude-quota-guard");
}

/** Where `install` puts the link that stands in for `claude`. */
export function installedShim(): string {
  return userPath("~/.local/share/claude-quota-guard/bin/claude");
}
