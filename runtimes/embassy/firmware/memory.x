/* The LM3S6965, unless build.rs gives a program more. The stack has the RAM that statics leave. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = DEFINED(_large) ? 1M : 256K
  RAM   : ORIGIN = 0x20000000, LENGTH = DEFINED(_large) ? 1M : 64K
}
