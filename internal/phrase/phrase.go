// Package phrase puts a line of text together from clauses that may or may not apply.
package phrase

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// If returns text if holds, and else nothing.
func If(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// List joins the clauses that are not empty.
func List(clauses ...string) string {
	return strings.Join(slices.DeleteFunc(clauses, func(clause string) bool { return clause == "" }), ", ")
}

// OrDash stands a dash in for an empty cell of a table.
func OrDash(text string) string { return cmp.Or(text, "-") }

// Age returns how long before now something happened, in whole seconds.
func Age(then, now time.Time) string { return max(now.Sub(then), 0).Round(time.Second).String() }
