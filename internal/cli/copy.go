package cli

import "github.com/spf13/cobra"

func (a *app) copyCommand() *cobra.Command { return &cobra.Command{Use: "copy"} }
