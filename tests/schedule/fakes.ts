// Stand-ins for the schedulers' control programs. Each keeps its state in the sandbox, logs its
// calls, and replies as its manual says.

import { namesIn } from "../../lib/base/files.ts";

function fake(box, name, body) {
  const state = `${box.root}/${name}`;
  Deno.mkdirSync(state, { recursive: true });
  box.script(`${box.root}/bin/${name}`, `S=${state}\necho "$*" >> $S.calls\n${body}`);
  return {
    state,
    get calls() {
      return (box.read(`${state}.calls`) ?? "").split("\n").filter(Boolean);
    },
    /** Makes it answer with `code` in place of its usual reply. */
    set(file, code) {
      box.write(`${state}.${file}`, code);
    },
  };
}

export function fakeCrontab(box) {
  const crontab = fake(
    box,
    "crontab",
    `case $1 in
  -l) [ -s $S.list ] && . $S.list
      [ -f $S/tab ] || { echo "no crontab for me" >&2; exit 1; }
      exec cat $S/tab ;;
  -) [ -s $S.write ] && . $S.write
     cat > $S/new.$$ && exec mv $S/new.$$ $S/tab ;;
  *) exit 2 ;;
esac`,
  );
  const file = `${crontab.state}/tab`;
  return Object.assign(crontab, { file, text: () => box.read(file) ?? "" });
}

/** Each loaded label is a file that holds its last exit status. */
export function fakeLaunchctl(box) {
  const launchctl = fake(
    box,
    "launchctl",
    `[ -s $S.$1 ] && . $S.$1
case $1 in
  bootstrap) label=\${3##*/}; label=\${label%.plist}
    [ -f "$3" ] && [ ! -f "$S/$label" ] || { echo "Bootstrap failed: 5: Input/output error" >&2; exit 5; }
    echo 0 > "$S/$label" ;;
  bootout) rm "$S/\${2##*/}" 2>/dev/null || { echo "Boot-out failed: 3: No such process" >&2; exit 3; } ;;
  print) [ -f "$S/\${2##*/}" ] || { echo "Could not find service" >&2; exit 113; } ;;
  list) printf 'PID\\tStatus\\tLabel\\n412\\t0\\tcom.apple.Finder\\n'
    for file in $S/*; do
      [ -f "$file" ] || continue
      read -r status < "$file"; printf -- '-\\t%s\\t%s\\n' "$status" "\${file##*/}"
    done ;;
  enable) ;;
  *) exit 64 ;;
esac`,
  );
  return Object.assign(launchctl, { loaded: () => namesIn(launchctl.state) });
}

/** The scheduler that the guard picks here when none is named, for a test that does not mind which. */
export function fakeUsualScheduler(box) {
  return Deno.build.os === "darwin" ? fakeLaunchctl(box) : fakeCrontab(box);
}

/** Each active timer is a file, and so is each service that has run, holding its properties. */
export function fakeSystemctl(box) {
  const systemctl = fake(
    box,
    "systemctl",
    `[ "$1" = --user ] || exit 1
shift
[ -s $S.$1 ] && . $S.$1
timers=
for unit; do case $unit in *timer) timers="$timers $unit" ;; esac; done
case $1 in
  start|restart) for unit in $timers; do
      [ -f "$HOME/.config/systemd/user/$unit" ] || { echo "Unit $unit not found." >&2; exit 5; }
      : >> "$S/$unit"
    done ;;
  stop|disable) for unit in $timers; do rm -f "$S/$unit"; done ;;
  is-active) [ -f "$S/$2" ] || exit 3 ;;
  show) shift 2
    for unit; do
      case $unit in *.service) [ -f "$S/$unit" ] && cat "$S/$unit" || printf 'ExecMainCode=0\\nExecMainStatus=0\\n' ;; esac
      [ -f "$S/$unit" ] && state=active || state=inactive
      printf 'Id=%s\\nActiveState=%s\\n\\n' "$unit" $state
    done ;;
esac`,
  );
  return Object.assign(systemctl, { active: () => namesIn(systemctl.state) });
}
