// The programs that run a command which follows their own options.

/** These leave the command's folder and variables alone, and take only `WRAPPER_ARGUMENT`s. */
export const PLAIN_WRAPPERS = "caffeinate gtimeout ionice nice nohup time timeout".split(" ");
export const WRAPPER_ARGUMENT = /^(?:-.*|[\d.]+[smhd]?|(?:SIG)?[A-Z]{3,4})$/;

/** These start the command where a job cannot follow it. */
export const DETACHING_WRAPPERS = "screen setsid su sudo systemd-run tmux".split(" ");

export const WRAPPERS = [
  ...PLAIN_WRAPPERS,
  ...DETACHING_WRAPPERS,
  ..."chronic chrt command cronic direnv doppler dotenv dotenvx env exec flock lockf".split(" "),
  ..."op run-one runitor stdbuf systemd-cat systemd-inhibit taskset xargs".split(" "),
  // These run it in a project's environment.
  ..."asdf bunx conda fnm hatch mamba micromamba mise npx pdm pipenv pipx pixi poetry".split(" "),
  ..."pyenv rye uv uvx volta".split(" "),
];
