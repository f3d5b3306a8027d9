/** One way in which a host's boot loader is configured. Our part of it marks itself, so it has no original to save. */
export interface BootLoader {
  /** The arguments that we have added, or `undefined` if they are not in every place where they belong. */
  read(): Promise<string | undefined>;
  /** Why it cannot pass an argument on as it is. */
  refusalOf?(argument: string): string | undefined;
  /** What they take of the kernel's command line, if that is more than their own length. */
  bytesFor?(args: string): number;
  /** With no arguments, nothing of ours is left. */
  write(args: string): Promise<void>;
  /** All of its configuration, the host's part included. */
  text(): Promise<string>;
}

/** In the boot menu. */
export const fallbackTitle = "Without tunebridge's kernel arguments";
