package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"gleaner.dev/gleaner/internal/agent"
	"gleaner.dev/gleaner/pkg/controller"
	"gleaner.dev/gleaner/pkg/stats"
)

type runFlags struct {
	agent.Options
	cluster        clusterFlags
	mode, logLevel string
	dryRun         bool
}

func newRun(version string) *cobra.Command {
	f := runFlags{Options: agent.Options{Version: version}}
	cmd := &cobra.Command{
		Use: "run", Short: "Run the agent on this node", Args: cobra.NoArgs,
		Long: "Run the agent on this node.\n\n" +
			"The variables POD_NAME and POD_NAMESPACE let the agent find its DaemonSet.\n" +
			"Without them, it puts every value back whenever it exits.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			f.Logger, err = newLogger(cmd.ErrOrStderr(), f.logLevel)
			if err != nil {
				return err
			}
			if err := f.complete(); err != nil {
				return err
			}
			return agent.Run(cmd.Context(), f.Options)
		},
	}
	flags := cmd.Flags()
	addHostFlags(flags, &f.Host)
	flags.StringVar(&f.Node, "node-name", "", "this node's name (default $NODE_NAME, then $MY_NODE_NAME)")
	f.cluster.addKubeconfig(flags)
	flags.StringVarP(&f.ConfigFile, "config", "c", "", "config file, in YAML or JSON")
	flags.StringVar(&f.ProcMount, "procfs", "/proc", "where procfs is mounted")
	flags.StringVar(&f.DevicePluginDir, "device-plugin-dir", "",
		"the kubelet's folder for device plugins, through which it learns that the agent has ended")
	flags.StringVar(&f.Listen, "listen", defaultListen, "address of /healthz, /readyz, /metrics and /status")
	addInfluxFlags(flags, &f.Influx)
	flags.StringVar(&f.mode, "mode", "", "enforce, observe or suppress (default: the config's mode)")
	flags.BoolVar(&f.dryRun, "dry-run", false, "short for --mode observe")
	flags.StringVar(&f.logLevel, "log-level", "info", "debug, info, warn or error")
	return cmd
}

func addHostFlags(flags *pflag.FlagSet, host *agent.Host) {
	addCgroupFlags(flags, &host.CgroupMount, &host.RuntimeEndpoint)
	flags.StringVar(&host.StateDir, "state-dir", "/run/gleaner", "directory of the ledger and of the last good config")
}

func addCgroupFlags(flags *pflag.FlagSet, cgroupMount, runtimeEndpoint *string) {
	flags.StringVar(cgroupMount, "cgroupfs", "/sys/fs/cgroup", "where the host's cgroups are mounted")
	flags.StringVar(runtimeEndpoint, "runtime-endpoint", "",
		"the container runtime's socket, or none (default: the usual socket, below /host or /)")
}

func addInfluxFlags(flags *pflag.FlagSet, influx *stats.InfluxOptions) {
	flags.StringVar(&influx.URL, "influx-url", "", "InfluxDB's URL; without one, stats stay local")
	flags.StringVar(&influx.Org, "influx-org", "", "InfluxDB 2's organization")
	flags.StringVar(&influx.Bucket, "influx-bucket", "",
		"bucket, or InfluxDB 1.8's database[/retention-policy] (default "+stats.DefaultBucket+")")
	flags.StringVar(&influx.TokenFile, "influx-token-file", "",
		"file with the token, or user:password (default $INFLUX_TOKEN)")
	flags.StringVar(&influx.Dir, "influx-dir", "",
		"folder with the files url, org, bucket and token, each of which stands in for a flag that is not given")
}

func influxToken() string { return os.Getenv("INFLUX_TOKEN") }

// complete checks the flags, and turns them into the agent's options.
func (f *runFlags) complete() (err error) {
	if f.mode != "" {
		f.Mode, err = controller.ParseMode(f.mode)
		if err != nil {
			return fmt.Errorf("--mode: %w", err)
		}
	}
	if f.dryRun {
		if f.mode != "" && f.Mode != controller.Observe {
			return fmt.Errorf("--dry-run means --mode observe, not %s: drop one of the two", f.mode)
		}
		f.Mode = controller.Observe
	}
	f.Node = cmp.Or(f.Node, nodeFromEnvironment())
	if f.Node == "" {
		return errors.New("the node's name is unknown: set --node-name, or NODE_NAME from the pod's spec.nodeName")
	}
	if err := checkNodeName(f.Node); err != nil {
		return err
	}
	f.PodNamespace = os.Getenv("POD_NAMESPACE")
	f.PodName = os.Getenv("POD_NAME")
	f.Influx.Token = influxToken()
	f.Cluster, err = f.cluster.config()
	if err != nil {
		return err
	}
	f.Cluster.UserAgent = "gleaner/" + f.Version
	// From 1.37 the API server would gzip each watch event, which costs the agent 5% of its time beside short Jobs.
	f.Cluster.DisableCompression = true
	return nil
}
