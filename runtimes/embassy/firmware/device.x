/* cortex-m-rt includes this for the names of interrupt handlers. All go to the default one. */
