package release

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"gleaner.dev/gleaner/hack/tools"
)

const manifestHeader = `# Gleaner, all in one, for Kubernetes 1.30 or later: kubectl apply -f daemonset.yaml
# Deleting it releases every pod. docs/install.md explains the parts.
# Generated from deploy/chart by "make manifest".
`

// applyOrder is the order of the manifest. Helm's own would grant the permission to write nodes
// before the policy that confines it. kubectl deletes in this order too: the agents clean their Nodes
// when the Namespace goes, and need the account and its ClusterRole for that, so those come late.
var applyOrder = []string{
	"Namespace", "ResourceQuota", "NetworkPolicy", "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding",
	"ConfigMap", "Role", "RoleBinding", "ServiceAccount", "ClusterRole", "ClusterRoleBinding", "DaemonSet",
}

var (
	documentStart = regexp.MustCompile(`(?m)^---\n# Source: .*\n`)
	kindLine      = regexp.MustCompile(`(?m)^kind: (\w+)$`)
)

// Program returns the path of a tool's first program, and installs the tool if it must.
func Program(ctx context.Context, tool tools.Tool) (string, error) {
	cache, err := tools.OpenCache(os.Stderr)
	if err != nil {
		return "", err
	}
	installed, err := cache.Install(ctx, tool)
	return installed.Path(tool.Programs[0]), err
}

// Helm runs helm and returns its standard output.
func Helm(ctx context.Context, args ...string) (string, error) {
	helm, err := Program(ctx, tools.Helm)
	if err != nil {
		return "", err
	}
	return output(exec.CommandContext(ctx, helm, args...))
}

// Manifest renders a chart, which is a folder or an archive, as one file for kubectl.
func Manifest(ctx context.Context, chart string) (string, error) {
	rendered, err := Helm(ctx, "template", "gleaner", chart, "--namespace=gleaner", "--set=createNamespace=true")
	if err != nil {
		return "", err
	}
	byPlace := make([][]string, len(applyOrder))
	for _, document := range documentStart.Split(rendered, -1) {
		kind := kindLine.FindStringSubmatch(document)
		if kind == nil {
			continue
		}
		place := slices.Index(applyOrder, kind[1])
		if place < 0 {
			return "", fmt.Errorf("the chart renders a %s: give that kind a place in applyOrder", kind[1])
		}
		byPlace[place] = append(byPlace[place], strings.TrimSpace(document)+"\n")
	}
	return manifestHeader + strings.Join(slices.Concat(byPlace...), "---\n"), nil
}

func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, &stderr)
	}
	return string(out), nil
}
