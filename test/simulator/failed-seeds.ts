/** Every seed that has ever failed. */
export const failedSeeds = [];
