package tools

// Prometheus is the server, and promtool.
var Prometheus = Tool{
	Name: "prometheus", Version: distro, Programs: []string{"prometheus", "promtool"},
	// From Debian 13 on, promtool is a package of its own.
	Sources: []Source{Debian{[]string{"prometheus"}}, Debian{[]string{"prometheus", "promtool"}}},
}
