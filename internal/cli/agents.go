package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/internal/fleet"
	"gleaner.dev/gleaner/internal/kube"
	"gleaner.dev/gleaner/pkg/stats"
)

const (
	defaultListen    = ":9753"
	defaultNamespace = "gleaner"
)

// agentFlags are shared by the commands that ask agents.
type agentFlags struct {
	cluster                   clusterFlags
	namespace, listen, output string
	timeout                   time.Duration
	// port is that of listen.
	port string
}

func (f *agentFlags) add(flags *pflag.FlagSet) {
	f.cluster.add(flags)
	flags.StringVarP(&f.namespace, "namespace", "n", "",
		"the agents' namespace (default $POD_NAMESPACE, then "+defaultNamespace+")")
	flags.StringVar(&f.listen, "listen", defaultListen,
		"the --listen address of the agent on this machine, whose port is asked on loopback")
	flags.StringVarP(&f.output, "output", "o", "table", "the format: table or json")
	flags.DurationVar(&f.timeout, "timeout", 10*time.Second, "how long to wait for each answer")
}

func (f *agentFlags) check() (err error) {
	_, f.port, err = net.SplitHostPort(f.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w; it must look like :9753", err)
	}
	return checkAsking(f.output, f.timeout, f.agentNamespace())
}

func checkAsking(output string, timeout time.Duration, namespace string) error {
	switch {
	case output != "table" && output != "json":
		return fmt.Errorf("--output: %q is not a format: use table or json", output)
	case timeout <= 0:
		return fmt.Errorf("--timeout: %v leaves no time: use a duration such as 10s", timeout)
	case len(validation.IsDNS1123Label(namespace)) > 0:
		return fmt.Errorf("--namespace: %q cannot be a namespace's name", namespace)
	}
	return nil
}

func (f *agentFlags) agentNamespace() string {
	return cmp.Or(f.namespace, os.Getenv("POD_NAMESPACE"), defaultNamespace)
}

func (f *agentFlags) askLocal(ctx context.Context, detail fleet.Detail) (*stats.Status, error) {
	ctx, cancel := kube.WithTimeout(ctx, f.timeout)
	defer cancel()
	return fleet.AskLocal(ctx, f.port, detail)
}

// nodeFromEnvironment is the node's name in the agent's pod, and empty on a laptop.
func nodeFromEnvironment() string { return cmp.Or(os.Getenv("NODE_NAME"), os.Getenv("MY_NODE_NAME")) }

func inAgentPod() bool { return nodeFromEnvironment() != "" && os.Getenv("POD_NAME") != "" }

func isNodeName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// checkNodeName takes the value of --node-name, which may be empty.
func checkNodeName(name string) error {
	if name != "" && !isNodeName(name) {
		return fmt.Errorf("%q cannot be a node's name: set --node-name to a name from `kubectl get nodes`", name)
	}
	return nil
}

func writeJSON[T any](out io.Writer, value T, oneLine bool) error {
	encoder := json.NewEncoder(out)
	if !oneLine {
		encoder.SetIndent("", "  ")
	}
	return encoder.Encode(value)
}

// grid lines up rows. An empty row ends a block of columns.
type grid struct{ text strings.Builder }

// row keeps each cell to one printable line, whatever an agent or a server put into it.
func (g *grid) row(cells ...string) {
	clean := make([]string, len(cells))
	for i, cell := range cells {
		clean[i] = printable(excerpt.Of(strings.Join(strings.Fields(cell), " ")))
	}
	g.text.WriteString(strings.Join(clean, "\t") + "\n")
}

// table starts a new block of columns.
func (g *grid) table(rows stats.Table) {
	g.row()
	for _, row := range rows {
		g.row(row...)
	}
}

func (g *grid) writeTo(out io.Writer) error {
	var aligned, trimmed strings.Builder
	table := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	_, _ = io.WriteString(table, g.text.String()) // A builder takes every write.
	_ = table.Flush()
	for line := range strings.Lines(aligned.String()) {
		trimmed.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	_, err := io.WriteString(out, trimmed.String())
	return err
}
