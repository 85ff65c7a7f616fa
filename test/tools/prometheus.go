package tools

// Prometheus is the server, and promtool.
var Prometheus = Tool{
	Name: "prometheus", Version: distro, Programs: []string{"prometheus", "promtool"},
	Sources: []Source{Debian{[]string{"prometheus", "promtool"}}},
}
