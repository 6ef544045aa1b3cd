// The Kubernetes provider without its schema. Upstream's own main embeds generated files
// that the Go module does not hold; only code generation and conversion read them.
package main

import (
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"
	"github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/version"
)

func main() {
	provider.Serve("kubernetes", version.Version, []byte("{}"), nil)
}
