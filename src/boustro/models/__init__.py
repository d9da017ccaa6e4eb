"""Model architectures, each defined once against the `Ops` interface of `boustro.backends`."""
