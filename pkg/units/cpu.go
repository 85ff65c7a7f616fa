package units

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

// Millicores is a rate of processor time: 1000 is one CPU, always busy.
type Millicores int64

// Core is one whole CPU.
const Core Millicores = 1000

// Rate returns the millicores that using some CPU time over an elapsed time amounts to.
func Rate(used, elapsed time.Duration) Millicores {
	if used <= 0 || elapsed <= 0 {
		return 0
	}
	return Millicores(math.Round(float64(used) / float64(elapsed) * float64(Core)))
}

// PercentOf returns m as a share of whole, held within 0 to 100.
func (m Millicores) PercentOf(whole Millicores) Percent {
	if whole <= 0 {
		return 0
	}
	share := Percent(100 * float64(m) / float64(whole))
	return min(max(share, 0), 100)
}

// String writes m as Kubernetes does, such as "250m".
func (m Millicores) String() string { return strconv.FormatInt(int64(m), 10) + "m" }

// Tightest returns the lowest of some limits, where 0 stands for no limit.
func Tightest(limits ...Millicores) Millicores {
	var tightest Millicores
	for _, limit := range limits {
		if limit > 0 && (tightest == 0 || limit < tightest) {
			tightest = limit
		}
	}
	return tightest
}

// CPUSeconds is an amount of processor time that may be too large for a [time.Duration].
type CPUSeconds float64

// PodSeconds is time added up over pods.
type PodSeconds float64

// Percent is a share, from 0 to 100.
type Percent float64

// Of returns that share of whole.
func (p Percent) Of(whole Millicores) Millicores {
	return Millicores(math.Round(float64(p) / 100 * float64(whole)))
}

// String writes p with its sign, such as "95%".
func (p Percent) String() string { return strconv.FormatFloat(float64(p), 'f', -1, 64) + "%" }

// Amount is either a fixed rate or, when Fixed is 0, a share of the node.
type Amount struct {
	Fixed Millicores
	Share Percent
}

// On returns the amount on a node of the given size.
func (a Amount) On(node Millicores) Millicores {
	if a.Fixed > 0 {
		return a.Fixed
	}
	return a.Share.Of(node)
}

// String writes the amount as "100m" or "5%".
func (a Amount) String() string {
	if a.Fixed > 0 {
		return a.Fixed.String()
	}
	return a.Share.String()
}

// Microseconds is the unit of the kernel's quota and period.
type Microseconds int64

// These are the limits of what the kernel accepts, and the period that it starts with.
const (
	NoQuota       Microseconds = -1
	MinQuota      Microseconds = 1_000
	MinPeriod     Microseconds = 1_000
	DefaultPeriod Microseconds = 100_000
	MaxPeriod     Microseconds = 1_000_000
)

// Duration returns u as a [time.Duration].
func (u Microseconds) Duration() time.Duration { return time.Duration(u) * time.Microsecond }

// Bandwidth lets a cgroup run for Quota in every Period. Without a limit, Quota is NoQuota.
type Bandwidth struct {
	Quota  Microseconds `json:"quota"`
	Period Microseconds `json:"period"`
}

// Per returns the bandwidth that grants m in each period, or the least that the kernel accepts.
func (m Millicores) Per(period Microseconds) Bandwidth {
	quota := Microseconds(m) * period / Microseconds(Core)
	return Bandwidth{Quota: max(quota, MinQuota), Period: period}
}

// Limit returns the rate that b allows, rounded down, or 0 if it sets no limit.
func (b Bandwidth) Limit() Millicores {
	if b.Quota <= 0 || b.Period <= 0 {
		return 0
	}
	limit := Millicores(b.Quota * Microseconds(Core) / b.Period)
	return max(limit, 1) // A tiny quota must not pass for no limit.
}

// String writes b as "50ms/100ms" or "max/100ms".
func (b Bandwidth) String() string {
	if b.Limit() == 0 {
		return fmt.Sprintf("max/%v", b.Period.Duration())
	}
	return fmt.Sprintf("%v/%v", b.Quota.Duration(), b.Period.Duration())
}

// Load is how one CPU spent an interval. Busy and Stolen add up to one Core at the most.
type Load struct {
	// ID is the kernel's number of the CPU.
	ID int
	// Busy is the time spent running anything on this machine.
	Busy Millicores
	// Stolen is the time that a hypervisor gave to others.
	Stolen Millicores
	// Isolated is set if the scheduler moves no work to this CPU (isolcpus).
	Isolated bool
}
