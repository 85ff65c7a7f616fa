package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/pkg/units"
	"gleaner.dev/gleaner/test/bench"
	"gleaner.dev/gleaner/test/node"
)

type options struct {
	plan bench.Plan
	kind node.Kind
	out  string
}

// dimension is a flag that picks values of one dimension of the matrix.
type dimension[T ~string] struct{ all, picked []T }

func newDimension[T ~string](flags *flag.FlagSet, name string, all []T) *dimension[T] {
	d := &dimension[T]{all: all}
	flags.Func(name, fmt.Sprint("a list, with commas, out of ", all), func(text string) (err error) {
		d.picked, err = bench.ParseList(text, all)
		return err
	})
	return d
}

// values returns what was picked, or else all in a full run, or else the usual ones.
func (d *dimension[T]) values(full bool, usual ...T) []T {
	switch {
	case d.picked != nil:
		return d.picked
	case full:
		return d.all
	}
	return usual
}

func pairs(flags *flag.FlagSet, name, usage string) map[string]string {
	found := map[string]string{}
	flags.Func(name, usage+", as KEY=VALUE; may be repeated", func(text string) error {
		key, value, ok := strings.Cut(text, "=")
		if found[key] = value; !ok || key == "" {
			return errors.New("write KEY=VALUE")
		}
		return nil
	})
	return found
}

func parse(args []string, usage io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	full := flags.Bool("full", false, "run the whole matrix, less what other flags leave out")
	all := flags.Bool("all", false, "add Redis, the other mixed nodes, a step in load, feedback and cost")
	services, batches := newDimension(flags, "services", bench.Services), newDimension(flags, "batches", bench.Batches)
	placements, loads := newDimension(flags, "placements", bench.Placements), newDimension(flags, "loads", bench.Loads)
	var builtin []string
	for _, c := range bench.Builtin() {
		builtin = append(builtin, c.Name)
	}
	contenders := newDimension(flags, "contenders", builtin)
	var added []bench.Contender
	flags.Func("agent", "an outside agent, as LABEL=COMMAND or LABEL@SETTLE=COMMAND; may be repeated", func(text string) error {
		c, err := bench.ParseOutside(text)
		added = append(added, c)
		return err
	})
	configured := func(contender func(name, config string) bench.Contender) func(string) error {
		return func(text string) error {
			name, config, ok := strings.Cut(text, "=")
			if added = append(added, contender(name, config)); !ok || name == "" {
				return errors.New("write LABEL=YAML")
			}
			return nil
		}
	}
	flags.Func("config", "Gleaner with another config, as LABEL=YAML; may be repeated", configured(bench.Configured))
	flags.Func("no-idle", "as -config, but with the lowest weight in place of the idle class", configured(bench.WithoutIdleClass))
	flags.Func("be-request", "the CPU that batch work requests, such as 25m", func(text string) error {
		request, err := resource.ParseQuantity(text)
		if o.plan.BERequest = units.Millicores(request.MilliValue()); err != nil || o.plan.BERequest <= 0 {
			return errors.New("write an amount of CPU above 0, such as 25m")
		}
		return nil
	})
	o.plan.BE = bench.Marks{Labels: pairs(flags, "be-label", "a label for BE pods"), Annotations: pairs(flags, "be-annotation", "an annotation for BE pods")}
	o.plan.HP = bench.Marks{Labels: pairs(flags, "hp-label", "a label for HP pods"), Annotations: pairs(flags, "hp-annotation", "an annotation for HP pods")}
	flags.IntVar(&o.plan.Rounds, "rounds", 3, "how often each contender takes a load that changes, a writer or a queue of Jobs")
	// 75 s resolve a ratio of p99 to between 8 and 35%, and half of that takes four times as long.
	flags.DurationVar(&o.plan.Limit, "for", 45*time.Second, "the longest that a comparison at a steady load goes on")
	only := flags.String("only", "", "measure only latency, typical, feedback, cost, memory, large-memory, disk or placement")
	trials := flags.Int("trials", 9, "with -only memory or large-memory, how often a service grows in each case")
	flags.BoolVar(&o.plan.Dense, "dense", false, "measure the cost at 250 pods too")
	kind := flags.String("kind", string(node.Namespace), "the node: namespace or virtual")
	flags.StringVar(&o.out, "out", "dist/bench", "the folder for the results")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	if flags.NArg() > 0 {
		return o, fmt.Errorf("%q is not a flag: quote a value that has spaces", flags.Arg(0))
	}
	if o.plan.Rounds < 1 || *trials < 1 || o.plan.Limit < time.Second {
		return o, errors.New("-rounds and -trials must be 1 or more, and -for 1s or more")
	}
	for i, c := range added {
		if slices.Contains(builtin, c.Name) || slices.ContainsFunc(added[:i], func(other bench.Contender) bool { return other.Name == c.Name }) {
			return o, fmt.Errorf("two contenders are called %q", c.Name)
		}
	}
	o.kind, o.plan.Added, o.plan.Trials = node.Kind(*kind), added, bench.DefaultTrials(*all, added)
	picked := services.picked != nil || batches.picked != nil || placements.picked != nil || loads.picked != nil
	if *full || picked {
		o.plan.Trials = nil
		for _, c := range bench.Matrix(services.values(*full, bench.RPC), batches.values(*full), placements.values(*full, bench.Burstable), loads.values(*full, bench.Heavy)) {
			o.plan.Trials = append(o.plan.Trials, bench.Trial{Case: c, Contenders: append(bench.Builtin(), added...)})
		}
		if o.plan.Trials == nil {
			return o, errors.New("the typical node takes only the loads 20% and 55%")
		}
	}
	for i := range o.plan.Trials {
		o.plan.Trials[i].Contenders = slices.DeleteFunc(o.plan.Trials[i].Contenders, func(c bench.Contender) bool {
			return slices.Contains(builtin, c.Name) && !slices.Contains(contenders.values(true), c.Name)
		})
	}
	switch *only {
	case "":
		o.plan.Feedback = *all || *full && !picked
		o.plan.Cost = o.plan.Dense || o.plan.Feedback && o.kind == node.Namespace
	case "feedback":
		o.plan.Feedback, o.plan.Trials = true, nil
	case "cost":
		o.plan.Cost, o.plan.Trials = true, nil
	case "memory":
		o.plan.MemoryTrials, o.plan.Trials = *trials, nil
	case "large-memory":
		o.plan.LargeMemoryTrials, o.plan.Trials = *trials, nil
	case "disk":
		o.plan.Disk, o.plan.Trials = true, nil
	case "placement":
		o.plan.BookedOut, o.plan.Trials = true, nil
	case "typical":
		o.plan.Trials = slices.DeleteFunc(o.plan.Trials, func(t bench.Trial) bool { return t.Batch != bench.JobMix })
	case "latency":
	default:
		return o, fmt.Errorf("-only is %q: use latency, typical, feedback, cost, memory, large-memory, disk or placement", *only)
	}
	if o.plan.Cost && o.kind != node.Namespace {
		return o, errors.New("cost is measured on the namespace node only: emulation distorts it")
	}
	return o, nil
}
