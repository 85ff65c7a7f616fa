// Package setting declares the keys of the config file. The package that uses a setting declares its key once, with
// its default, its range and its help. The file's reader, the chart's schema and the reference page follow from that.
package setting
