// The programs that run a command which follows their own options.

/** These leave the command's folder and variables alone, and take only `WRAPPER_ARGUMENT`s. */
export const PLAIN_WRAPPERS = "caffeinate gtimeout ionice nice nohup time timeout".split(" ");
export const WRAPPER_ARGUMENT = /^(?:-.*|[\d.]+[smhd]?|(?:SIG)?[A-Z]{3,4})$/;

/** These start the command where a job cannot follow it. */
export const DETACHING_WRAPPERS = "screen setsid su sudo systemd-run tmux".split(" ");

export const WRAPPERS = [
  ...PLAIN_WRAPPERS,
  ...DETACHING_WRAPPERS,
  ..."bunx chronic chrt command cronic direnv doppler dotenv env exec flock lockf mise".split(" "),
  ..."npx op poetry run-one runitor stdbuf systemd-cat systemd-inhibit taskset uv xargs".split(" "),
];
