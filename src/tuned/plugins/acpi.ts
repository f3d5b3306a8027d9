import { onNode } from './on-node.js';
import { fileWrite, type Plugin } from './plugin.js';
import { choiceOf, firstOffered } from './values.js';

const file = '/sys/firmware/acpi/platform_profile';
const profiles = ['low-power', 'cool', 'quiet', 'balanced', 'balanced-performance', 'performance', 'max-power'];

export const acpi: Plugin = {
  type: 'acpi',
  options: {
    platform_profile: onNode(choiceOf(profiles), (value, { node }) => {
      const profile = firstOffered(value, node.read(`${file}_choices`));
      return profile === undefined ? [] : [fileWrite(file, profile)];
    }),
  },
};
