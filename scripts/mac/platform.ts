// Makes this process believe that it is the compiled form on a Mac. The stand-in and its tests both
// load this first, so they see the same platform.

Object.defineProperty(Deno, "build", { value: { ...Deno.build, os: "darwin", standalone: true } });
