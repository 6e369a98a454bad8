import assert from "node:assert/strict";
import { survey } from "../../../lib/schedule/own/survey.ts";
import { plainWord } from "../../../lib/schedule/word.ts";
import { e2e } from "../../support/sandbox.ts";

const PYTHON = "import os\nfrom claude_agent_sdk import query\n";
const TYPESCRIPT = 'import {\n  query,\n} from "@anthropic-ai/claude-agent-sdk";\n';

function furnish(box) {
  const files = {
    "agent.py": PYTHON,
    "windows.py": `\ufeff${PYTHON.replaceAll("\n", "\r\n")}`,
    "old.py": "import anyio, claude_code_sdk\n",
    "main.py": "from app import core\n",
    "src/app/__init__.py": "",
    "src/app/__main__.py": "from .core import go\n",
    "src/app/core.py": PYTHON,
    "agent.ts": TYPESCRIPT,
    "index.ts": 'import { go } from "./agent.js";\n',
    "agent.cjs": 'const sdk = require("@anthropic-ai/claude-code");\n',
    "deno.ts": 'import { query } from "npm:@anthropic-ai/claude-agent-sdk@1";\n',
    "package.json": '{"scripts": {"start": "tsx index.ts", "nightly": "npm start"}}',
    "deno.json": '{"tasks": {"go": "deno run -A deno.ts"}}',
    ".env": "A=1\n",
    "plain.py": "import os\n# import claude_agent_sdk\n",
    "plain.ts": '// import "@anthropic-ai/claude-agent-sdk";\n',
  };
  for (const [name, text] of Object.entries(files)) box.write(name, text);
  box.script("direct", `#!/usr/bin/env -S uv run --script\n${PYTHON}`);
  box.script(".venv/bin/tool", "#!/x/.venv/bin/python\nfrom app.core import go\n");
  box.script("run.sh", '. .venv/bin/activate\n"$PYTHON" agent.py');
  box.script("tidy.sh", "cd /tmp; [ -d x ] && echo x; ls | sort");
}

function surveyOf(box, code) {
  const env = { HOME: box.home, PATH: "/usr/bin:/bin" };
  return survey(["sh", "-c", code].map(plainWord), { folder: box.work, env, readsScripts: true });
}

e2e("a file that imports the Agent SDK is found, however it is started", (box) => {
  furnish(box);
  const cases = {
    "agent.py:2": [
      "python3 agent.py",
      ".venv/bin/python -u -X utf8 agent.py --dir x",
      "python3 -m agent",
      "uv run agent.py",
      "uv run --with claude-agent-sdk --env-file .env agent.py",
      `cd / && ~/.local/bin/uv run --directory ${box.work} python agent.py`,
      "poetry run python agent.py",
      "pipenv run python agent.py",
      "conda run -n bots python agent.py",
      "timeout 1h pipx run agent.py",
      "./run.sh",
    ],
    "windows.py:2": ["python3 windows.py"],
    "old.py:1": ["python3.12 old.py"],
    "direct:3": ["./direct"],
    "src/app/core.py:2": ["python main.py", "python -m app", "uv run tool", ".venv/bin/tool"],
    "agent.ts:3": [
      "npx -y tsx agent.ts",
      "npx ts-node index.ts",
      "node --env-file .env --import tsx agent.ts",
      "node_modules/.bin/tsx agent.ts",
      "bun run agent.ts",
      "bun start",
      "pnpm exec tsx agent.ts",
      "yarn tsx agent.ts",
      "npm start",
      `cd /; npm --prefix ${box.work} run nightly`,
    ],
    "agent.cjs:1": ["node agent.cjs"],
    "deno.ts:1": ["deno run -A deno.ts", "deno task go"],
  };
  for (const [place, commands] of Object.entries(cases)) {
    for (const code of commands) {
      const found = surveyOf(box, code).calls.map(({ form, script }) =>
        `${form} ${script.path}:${script.line}`
      );
      assert.deepEqual(found, [`sdk ${box.work}/${place}`], code);
    }
  }
});

e2e("only a command that was followed to its end is free of claude", (box) => {
  furnish(box);
  const cases = {
    "python3 plain.py": ["plain.py"],
    "npx tsx plain.ts": ["plain.ts"],
    "python3 < agent.py": ["python3"],
    "uvx some-agent": ["uvx"],
    "npm run missing": ["npm"],
    "bash gone.sh": ["bash"],
    "~/bin/compiled": ["compiled"],
    "$TOOL": ["$TOOL"],
    "rare-runner agent.py": ["rare-runner"],
    "cp agent.py /tmp": [],
    "timeout 5 cat agent.py": [],
    "./tidy.sh": [],
  };
  for (const [code, programs] of Object.entries(cases)) {
    const { calls, unfollowed } = surveyOf(box, code);
    assert.deepEqual([calls, unfollowed.map(({ program }) => program)], [[], programs], code);
  }
});
