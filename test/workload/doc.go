//go:build linux

// Command workload is what the pods of the tests, the demo and the soak run.
//
//	workload sleep
//	workload spin [-threads N] [-pin] [-for DURATION] [-cpu DURATION] [-stream MIB] [-shutdown-cpu DURATION]
//	              [-script FILE -side NAME]
//	workload busy -dir DIR [-cache MIB]
//	workload memory [-hold MIB] [-spin] [-huge] [-for DURATION]
//	workload serve [-listen :9000] [-work DURATION] [-map FILE | -read FILE | -sync FILE]
//	workload load -target HOST:PORT -rate R -for DURATION [-then R:DURATION] [-timeout DURATION]
//	              [-redis N] [-trace] [-usage FILE]
//	workload client -script FILE -name NAME [-redis N]
//	workload slo [-listen :8080] [-rate R] [-base DURATION] [-penalty DURATION -usage FILE]
//	             [-cause=false] [-fault NAME] [-envoy] [-refresh DURATION]
//	workload fork
//	workload writes DIR...
//	workload idled DIR...
//	workload xattrs DIR...
//
// spin burns CPU, serve answers UDP requests, and load and client send Poisson load. slo serves the
// histogram request_seconds, which a POST to /cause/BOOL, /fault/NAME or /delay/D changes. writes, idled
// and xattrs print the writes to CPU controls, the changes of the idle class, and the user attributes
// of the cgroups below DIR.
//
// busy sleeps until SIGUSR1, and then uses a little CPU, disk and page cache several times a second.
//
// fork takes PIDs without end, and no memory with them.
//
// memory takes orders by POST on port 8070: /hold/MIB/RATE and /sockets/MIB/0, and with ?file=PATH
// /read/MIB/TIMES, /stream/MIB/RATE, /write/MIB/0 and /names/MIB/0.
//
// It sizes itself by the CPUs it may run on, never by its cgroup's quota.
package main
