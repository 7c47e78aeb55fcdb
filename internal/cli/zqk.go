package cli

import "github.com/spf13/cobra"

func (a *app) zqkCommand() *cobra.Command { return &cobra.Command{Use: "zqk", Hidden: true} }
