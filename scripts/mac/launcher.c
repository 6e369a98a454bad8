// The stand-in's executable, which becomes `deno run` of our bundle. Like the compiled form it is a
// binary, since a shell would change the environment and could not tell the name it was called by.
// build.ts defines DENO_COMMAND, DENO_CACHE, HIDDEN_PREFIX and RUNTIME_VARIABLES.

#define _GNU_SOURCE
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

static char *deno_command[] = {DENO_COMMAND};
static char *runtime_variables[] = {RUNTIME_VARIABLES};

static void panic(char *reason) {
  fprintf(stderr, "The compiled form cannot start with %s\n", reason);
  exit(101);
}

static char *joined(char *start, char *end) {
  char *text;
  if (asprintf(&text, "%s%s", start, end) < 0) exit(1);
  return text;
}

// Both are from Deno's source, in cli/rt.
static void refuse_as_compiled(int argc, char **argv) {
  setlocale(LC_CTYPE, "C.UTF-8");
  for (int i = 1; i < argc; i++) {
    if (mbstowcs(NULL, argv[i], 0) == (size_t)-1) panic("an argument that is not UTF-8");
  }
  char *temporary = getenv("TMPDIR");
  if (temporary && temporary[0] != '/') panic("an empty or relative TMPDIR");
}

// Notes what `deno run` is about to change, or cannot bear, for start.ts to put right.
static void take_notes(void) {
  for (size_t i = 0; i < COUNT(runtime_variables); i++) {
    char *value = getenv(runtime_variables[i]);
    if (value) setenv(joined(HIDDEN_PREFIX, runtime_variables[i]), value, 1);
    unsetenv(runtime_variables[i]);
  }
  struct rlimit files;
  if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < files.rlim_max) {
    char limit[32];
    snprintf(limit, sizeof(limit), "%llu", (unsigned long long)files.rlim_cur);
    setenv(HIDDEN_PREFIX "OPEN_FILES", limit, 1);
  }
  if (!getcwd(NULL, 0) && chdir("/") == 0) setenv(HIDDEN_PREFIX "LOST_FOLDER", "1", 1);
}

int main(int argc, char **argv) {
  refuse_as_compiled(argc, argv);
  take_notes();
  setenv("DENO_DIR", DENO_CACHE, 1);
  setenv("DENO_DISABLE_NODE_SHIM", "1", 1);
  setenv("DENO_NO_PACKAGE_JSON", "1", 1);
  setenv("DENO_NO_UPDATE_CHECK", "1", 1);

  char self[4096] = "";
  if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0) return 1;
  char **words = calloc(COUNT(deno_command) + argc + 1, sizeof(char *));
  size_t count = 0;
  words[count++] = argv[0];
  for (size_t i = 1; i < COUNT(deno_command); i++) words[count++] = deno_command[i];
  // `deno run` drops a carriage return from the end of an argument, so each gets a dot.
  words[count++] = joined(self, ".");
  for (int i = 1; i < argc; i++) words[count++] = joined(argv[i], ".");
  execv(deno_command[0], words);
  perror(deno_command[0]);
  return 126;
}
