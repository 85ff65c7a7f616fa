package policy_test

import (
	"fmt"
	"time"

	"gleaner.dev/gleaner/internal/resource/cpu/policy"
	"gleaner.dev/gleaner/pkg/units"
)

// A throttled container grows in steps on a quiet node, and is cut at once when a service wakes.
func ExampleDecide() {
	settings := policy.Settings{
		Target: 95, MinQuota: units.Amount{Share: 5}, MaxQuota: units.Amount{Share: 95},
		Period: units.DefaultPeriod, Interval: time.Second,
	}
	var state policy.State
	quota := policy.Minimum(settings, 4*units.Core, 1)
	for _, others := range []units.Millicores{0, 0, 3300} {
		plan := policy.Decide(settings, policy.Observation{
			Elapsed: time.Second, Node: 4 * units.Core, Measured: true, Pool: 4 * units.Core, Others: others,
			Pods: []policy.Pod{{ID: "batch", Use: quota, Containers: []policy.Container{
				{ID: "worker", Use: quota, Quota: quota, Throttled: true},
			}}},
		}, state)
		state, quota = plan.State, plan.Pods[0].Quotas[0]
		fmt.Println(plan.Action, quota)
	}
	// Output:
	// grow_be 1000m
	// grow_be 1800m
	// shrink_be 500m
}
