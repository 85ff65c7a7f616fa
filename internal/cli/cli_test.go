package cli

import (
	"os"
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/controller"
)

const kubeconfig = `
clusters: [{name: c, cluster: {server: "https://cluster.invalid"}}]
contexts: [{name: c, context: {cluster: c}}]
current-context: c
`

// isolate moves the test into an empty directory, and points there all that the agent would
// otherwise look for on this machine.
func isolate(t *testing.T) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(
			variable,
			"=",
		); strings.HasPrefix(name, "GLEANER_") ||
			strings.HasPrefix(name, "KUBERNETES_") {
			t.Setenv(name, "")
		}
	}
	t.Chdir(t.TempDir())
	for name, value := range map[string]string{
		"NODE_NAME": "", "MY_NODE_NAME": "", "POD_NAME": "", "POD_NAMESPACE": "", "INFLUX_TOKEN": "",
		"KUBECONFIG": "kubeconfig", "GLEANER_CGROUPFS": "no-cgroups",
		"GLEANER_PROCFS": "no-proc", "GLEANER_STATE_DIR": "state",
		"GLEANER_RUNTIME_ENDPOINT": "none", "GLEANER_LISTEN": "127.0.0.1:0",
	} {
		t.Setenv(name, value)
	}
	for name, text := range map[string]string{
		"kubeconfig": kubeconfig, "empty": "", "suppress.yaml": "mode: suppress", "bad.yaml": "mode: fast",
	} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// gleaner runs a command line, which may start with variables as in a shell.
func gleaner(t *testing.T, line string) (code int, stdout, stderr string) {
	isolate(t)
	args := strings.Fields(line)
	for ; strings.Contains(args[0], "="); args = args[1:] {
		name, value, _ := strings.Cut(args[0], "=")
		t.Setenv(name, value)
	}
	var out, errs strings.Builder
	return Main(t.Context(), "1.2.3", args, &out, &errs), out.String(), errs.String()
}

func TestAMistakeGivesOneClearLine(t *testing.T) {
	for line, want := range map[string]string{
		"runn":                                   `unknown command "runn" for "gleaner"; did you mean run?`,
		"config chek bad.yaml":                   `unknown command "chek" for "gleaner config"; did you mean check?`,
		"frobnicate":                             "see `gleaner --help`",
		"run --nope":                             "unknown flag: --nope; see `gleaner run --help`",
		"run":                                    "the node's name is unknown: set --node-name",
		"run --mode fast":                        `--mode: "fast" is not a mode`,
		"run --mode enforce --dry-run":           "drop one of the two",
		"run --log-level loud":                   `--log-level: "loud" is not a level`,
		"config check bad.yaml":                  "config bad.yaml: line 1: mode",
		"run --node-name a --kubeconfig missing": "set --kubeconfig",
		"run --node-name a --kubeconfig empty":   "there is no kubeconfig",
		"run --node-name a":                      `"no-cgroups" holds neither`,
		"restore":                                "point --cgroupfs at",
		"status -o xml":                          `"xml" is not a format`,
		"status a --all-nodes":                   "but not both",
		"status a,b=c":                           "cannot be a node's name",
		"status -l a=(":                          "--selector",
		"status -w --interval 1ms":               "--interval: 1ms is too short",
		"status a --context missing":             `context "missing" does not exist`,
		"explain cronjob/a":                      "is none of POD, job/NAME and deployment/NAME",
		"explain data/a":                         "Give the namespace with -n",
		"explain job/../x":                       "is none of POD",
		"explain a -n ../x":                      "cannot be a namespace's name",
		"doctor -n ../x":                         "cannot be a namespace's name",
		"doctor --timeout 0":                     "leaves no time",
		"doctor --node-name A":                   "cannot be a node's name",
		"status --listen 9753":                   "it must look like :9753",
		"config check missing\x1b.yaml":          "missing\ufffd.yaml",
		"config check -c bad.yaml suppress.yaml": "two files",
		"GLEANER_DRY_RUN=perhaps run":            `GLEANER_DRY_RUN: invalid argument "perhaps"`,

		// The name that is refused shows which source wins.
		"GLEANER_NODE_NAME=B run --node-name A": `"A" cannot be a node's name`,
		"GLEANER_NODE_NAME=B NODE_NAME=C run":   `"B" cannot be a node's name`,
		"NODE_NAME=C MY_NODE_NAME=D run":        `"C" cannot be a node's name`,
		"MY_NODE_NAME=D run":                    `"D" cannot be a node's name`,
	} {
		t.Run(line, func(t *testing.T) {
			code, stdout, stderr := gleaner(t, line)
			if code != 1 || stdout != "" || !strings.HasPrefix(stderr, "gleaner: ") || strings.Count(stderr, "\n") != 1 ||
				!strings.Contains(stderr, want) {
				t.Errorf("got %d, %q and %q, want %q", code, stdout, stderr, want)
			}
		})
	}
}

func TestCommandsThatOnlyPrint(t *testing.T) {
	for line, want := range map[string]string{
		"version":                    "gleaner 1.2.3 ",
		"--help":                     "GLEANER_<FLAG>",
		"config":                     "Check a config file",
		"completion bash":            "bash completion",
		"config check":               "mode: enforce\n",
		"config check suppress.yaml": "mode: suppress\n",
		"GLEANER_CONFIG=suppress.yaml config check":          "mode: suppress\n",
		"GLEANER_CONFIG=bad.yaml config check suppress.yaml": "mode: suppress\n",
	} {
		t.Run(line, func(t *testing.T) {
			if code, stdout, stderr := gleaner(t, line); code != 0 || stderr != "" || !strings.Contains(stdout, want) {
				t.Errorf("got %d, %q and %q, want %q", code, stdout, stderr, want)
			}
		})
	}
}

func TestFlagsOverrideTheConfigsMode(t *testing.T) {
	isolate(t)
	t.Setenv("INFLUX_TOKEN", "token")
	for want, f := range map[controller.Mode]runFlags{
		"": {}, controller.Enforce: {mode: "ENFORCE"}, controller.Observe: {dryRun: true},
	} {
		f.Node = "node-1"
		if err := f.complete(); err != nil {
			t.Fatal(err)
		}
		if f.Mode != want || f.Cluster.Host != "https://cluster.invalid" || f.Influx.Token != "token" {
			t.Errorf("got %+v, want mode %s", f.Options, want)
		}
	}
}
