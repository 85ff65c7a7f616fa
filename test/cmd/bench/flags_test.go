package main

import (
	"io"
	"strings"
	"testing"

	"gleaner.dev/gleaner/test/bench"
)

func TestFlagsPickCases(t *testing.T) {
	for args, want := range map[string]int{
		"":                                 len(bench.DefaultCases()),
		"-full":                            2 * 3 * 7 * 4,
		"-full -services redis -loads 20%": 3 * 7,
		"-placements mixed,guaranteed":     2,
	} {
		if o, err := parse(strings.Fields(args), io.Discard); err != nil || len(o.plan.Cases) != want {
			t.Errorf("%q gives %d cases and %v, want %d", args, len(o.plan.Cases), err, want)
		}
	}
}

func TestBadFlagsNameTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"-batches hog":             `"hog" is none of [spinner streamer jobs]`,
		"-agent /bin/other":        "write LABEL=COMMAND",
		"-agent other@soon=start":  `"soon" is not a time`,
		"-agent gleaner=start":     `two contenders are called "gleaner"`,
		"-agent other=start now":   `"now" is not a flag`,
		"-be-label key":            "write KEY=VALUE",
		"-only cost -kind virtual": "on the namespace node only",
		"-be-request 0":            "an amount of CPU above 0",
		"-rounds 0":                "-rounds must be 1 or more",
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", args, err, want)
		}
	}
}
