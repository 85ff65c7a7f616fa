package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"gleaner.dev/gleaner/hack/image"
	"gleaner.dev/gleaner/hack/tools"
	"gleaner.dev/gleaner/test/node/internal/remote"
)

const (
	// WorkloadImage has the program of test/workload as its entrypoint, with "sleep" as its default
	// argument, and busybox's commands on PATH. Every node has it.
	WorkloadImage = "workload:dev"
	// FioImage is [WorkloadImage] with fio added. It is there after [Node.LoadFio].
	FioImage = "fio:dev"
	// BuildImage is [WorkloadImage] with the archive [Toolchain]. It is there after [Node.LoadToolchain].
	BuildImage = "build:dev"
	Toolchain  = "/toolchain.tar"
	// AgentImage is there after [Node.LoadAgent].
	AgentImage = "gleaner:dev"
	// AgentPath is where [Node.LoadAgent] puts the agent's program.
	AgentPath = remote.Dir + "/bin/gleaner"
	// WorkloadPath is where every node has the program of test/workload.
	WorkloadPath = remote.Dir + "/bin/workload"
	// DockerSocket is where Docker listens after [Node.StartDocker].
	DockerSocket = "/run/docker.sock"
)

const workloadArchive = "workload.tar"

// LoadImage imports an image archive, at a path of the host, for pods to use.
func (n *Node) LoadImage(ctx context.Context, archivePath string) error {
	archive, err := os.ReadFile(archivePath)
	if err != nil {
		return fmt.Errorf("load an image: %w", err)
	}
	argv := []string{"ctr", "--namespace=k8s.io", "images", "import"}
	if !n.options.OldContainerd {
		argv = append(argv, "--local")
	}
	_, err = n.worker.Run(ctx, remote.Command{Argv: append(argv, "-"), Stdin: archive})
	return err
}

// LoadAgent builds cmd/agent, and puts it on the node at [AgentPath] and, where pods can run, as [AgentImage].
func (n *Node) LoadAgent(ctx context.Context) error {
	err := n.LoadProgram(ctx, "cmd/agent", AgentPath)
	if err != nil || n.Kind == ControlPlane {
		return err
	}
	content, err := buildProgram(ctx, n.cache, "cmd/agent")
	if err != nil {
		return err
	}
	program := n.sandbox.path("agent")
	if err := os.WriteFile(program, content, 0o755); err != nil {
		return err
	}
	agent, err := image.Agent(program, runtime.GOARCH, AgentImage)
	if err != nil {
		return err
	}
	return n.load(ctx, agent, "agent.tar")
}

// LoadJava loads an image with a real JVM, and returns its name. Its default command prints
// "cpus=N", the count of processors that the JVM saw, and then sleeps.
func (n *Node) LoadJava(ctx context.Context) (string, error) {
	jdk, err := n.cache.Install(ctx, tools.Java)
	if err != nil {
		return "", err
	}
	scratch, err := os.MkdirTemp(n.sandbox.Dir, "java-")
	if err != nil {
		return "", err
	}
	java, err := image.Java(ctx, jdk.Bin(), scratch, "java:dev")
	if err != nil {
		return "", fmt.Errorf("make the Java image: %w", err)
	}
	return java.Tag, n.load(ctx, java, "java.tar")
}

// LoadRedis loads an image that is [WorkloadImage] with redis-server added, and returns its name.
func (n *Node) LoadRedis(ctx context.Context) (string, error) {
	const tag = "redis:dev"
	return tag, n.loadWorkloadWith(ctx, tools.Redis, tag)
}

// LoadFio loads [FioImage], unless the node has it.
func (n *Node) LoadFio(ctx context.Context) error {
	if _, err := os.Stat(n.sandbox.path(tools.Fio.Name + ".tar")); err == nil {
		return nil
	}
	return n.loadWorkloadWith(ctx, tools.Fio, FioImage)
}

// LoadToolchain loads [BuildImage], unless the node has it.
func (n *Node) LoadToolchain(ctx context.Context) error {
	archive := n.sandbox.path(filepath.Base(Toolchain))
	if _, err := os.Stat(archive); err == nil {
		return nil
	}
	if err := image.PackToolchain(ctx, archive); err != nil {
		return err
	}
	img, err := n.workloadImage(ctx)
	if err != nil {
		return err
	}
	img.Tag, img.Files = BuildImage, append(img.Files, image.File{Path: Toolchain, From: archive})
	return n.load(ctx, img, "build.tar")
}

func (n *Node) loadWorkloadWith(ctx context.Context, tool tools.Tool, tag string) error {
	installed, err := n.cache.Install(ctx, tool)
	if err != nil {
		return err
	}
	private, _ := filepath.Glob(
		filepath.Join(installed.Root(), "usr/lib/*/ceph")) // fio links to Ceph, which keeps a library apart.
	files, err := image.Linked(ctx, filepath.Join(installed.Root(), "usr/bin", tool.Programs[0]),
		append(installed.LibraryFolders(), private...))
	if err != nil {
		return fmt.Errorf("make the image %s: %w", tag, err)
	}
	img, err := n.workloadImage(ctx)
	if err != nil {
		return err
	}
	img.Tag, img.Files = tag, append(img.Files, files...)
	return n.load(ctx, img, tool.Name+".tar")
}

func (n *Node) workloadImage(ctx context.Context) (image.Image, error) {
	files, err := image.Busybox(ctx, n.sandbox.path("bin", "busybox"))
	return image.Image{
		Tag: WorkloadImage, Arch: runtime.GOARCH,
		Entrypoint: []string{"/bin/workload"}, Cmd: []string{"sleep"}, Env: []string{"PATH=/bin"},
		Files: append(files, image.File{Path: "/bin/workload", From: n.sandbox.path("bin", "workload")}),
	}, err
}

func (n *Node) loadWorkload(ctx context.Context) error {
	workload, err := n.workloadImage(ctx)
	if err != nil {
		return err
	}
	return n.load(ctx, workload, workloadArchive)
}

// load writes an image to the named archive in the node's folder, and imports that.
func (n *Node) load(ctx context.Context, img image.Image, archive string) error {
	if err := img.Write(n.sandbox.path(archive)); err != nil {
		return err
	}
	return n.LoadImage(ctx, n.sandbox.path(archive))
}

// StartDocker starts Docker on a namespace node, unless it runs already, and gives it
// [WorkloadImage]. It has no bridge: use --network none or host.
func (n *Node) StartDocker(ctx context.Context) error {
	if n.Kind != Namespace {
		return errors.New("only the namespace node runs Docker")
	}
	n.dockerMu.Lock()
	defer n.dockerMu.Unlock()
	installed, err := n.cache.Install(ctx, tools.Docker)
	if err != nil {
		return err
	}
	if err := n.link("bin", tools.Docker, installed); err != nil {
		return err
	}
	if err := n.Service(Docker).Start(ctx); err != nil {
		return err
	}
	_, err = n.Run(ctx, "docker", "load", "--input", onNode(workloadArchive))
	return err
}
