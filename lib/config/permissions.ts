import { SHELL_VARIABLES } from "../process/environment.ts";
import { RUNTIME_VARIABLES } from "./packed_start.ts";
import { PROVIDER_VARIABLES } from "./providers.ts";

const READABLE_VARIABLES = [
  "CLAUDE_*",
  "CLAUDECODE",
  "ANTHROPIC_*",
  "XDG_*",
  "HOME",
  "PATH",
  "SHELL",
  "TMPDIR",
  "TERM",
  "NO_COLOR",
  ...PROVIDER_VARIABLES,
  // How the network is reached, and whom it trusts.
  "HTTPS_PROXY",
  "https_proxy",
  "HTTP_PROXY",
  "http_proxy",
  "ALL_PROXY",
  "all_proxy",
  "NO_PROXY",
  "no_proxy",
  "NODE_EXTRA_CA_CERTS",
  "NODE_USE_SYSTEM_CA",
  "SSL_CERT_FILE",
  "SSL_CERT_DIR",
  "CURL_CA_BUNDLE",
  "REQUESTS_CA_BUNDLE",
  "DENO_CERT",
  "DENO_TLS_CA_STORE",
  // Claude's other settings.
  "DISABLE_*",
  "MCP_*",
  "BASH_DEFAULT_TIMEOUT_MS",
  "BASH_MAX_*",
  "MAX_THINKING_TOKENS",
  "MAX_MCP_OUTPUT_TOKENS",
  "API_TIMEOUT_MS",
  "VERTEX_REGION_*",
  ...SHELL_VARIABLES,
  ...RUNTIME_VARIABLES,
];

/** What both forms are built with. `narrow` takes away the rest at start-up. */
export function permissionFlags(): string[] {
  return [
    "--no-prompt",
    `--allow-env=${READABLE_VARIABLES.join(",")}`,
    // With a bare --allow-write, revoking does nothing.
    "--allow-read=/",
    "--allow-write=/",
    "--allow-net",
    // Jobs run any command, and a scoped list refuses to spawn while LD_* or DYLD_* is set.
    "--allow-run",
    "--allow-sys=hostname,uid",
  ];
}

/** What one command needs. */
export interface Scope {
  /** Absolute paths of the files and folders that it may write. */
  writes: string[];
  network: boolean;
}

/** Gives up, for the rest of this process, all that is outside `scope`. */
export function narrow(scope: Scope): void {
  for (const path of scope.writes) Deno.permissions.requestSync({ name: "write", path });
  // Revoking any other path drops the grant of "/" that covers it.
  Deno.permissions.revokeSync({ name: "write", path: "/claude-quota-guard-elsewhere" });
  if (!scope.network) Deno.permissions.revokeSync({ name: "net" });
}
